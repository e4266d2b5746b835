"""A small embedding model on this machine: the option whose wording is nearest to the input wins."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from imprint_client.errors import ErrorCode
from imprint_core.content.inputs import value_text

from .answers import DecisionResult, Question
from .config import Provider

# It never reads the instructions. docs/providers.md has the measurements that rule out the other kinds.
KINDS = ("choice",)
FILES = ("onnx/model_quantized.onnx", "tokenizer.json")
WINDOW_TOKENS = 256
MAX_CHARACTERS = 20_000
# The model was trained with a softmax over cosines at this scale.
SCALE = 20

# One thread, so that the model never takes more than one core from the requests around it.
_worker = ThreadPoolExecutor(1, "local-model")


async def decide(provider: Provider, question: Question) -> DecisionResult:
    text = "\n".join(map(value_text, question.inputs.values()))
    if not text.strip():
        raise provider.failure(ErrorCode.PROVIDER_REFUSED, "cannot judge an empty input.")
    if len(text) > MAX_CHARACTERS:
        raise provider.failure(ErrorCode.PROVIDER_REFUSED, f"reads at most {MAX_CHARACTERS:,} characters.")
    options = tuple(f"{re.sub(r'[-_]+', ' ', value)}: {about}" for value, about in question.outcomes.items())
    shares = await asyncio.get_running_loop().run_in_executor(_worker, _shares, provider, text, options)
    return question.answer(provider.model, probabilities=zip(question.outcomes, shares, strict=True))


def download(provider: Provider) -> list[str]:
    """The model's files: from the folder that `model` names, the cache, or else Hugging Face."""
    try:
        import onnxruntime  # noqa: F401
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
    except ImportError:
        what = "needs the 'local' extra: start with ./run --local, or install imprint[local]."
        raise provider.failure(ErrorCode.PROVIDER_NOT_INSTALLED, what) from None
    if Path(provider.model).is_dir():
        return [str(Path(provider.model, name)) for name in FILES]
    try:
        cached = [(name, try_to_load_from_cache(provider.model, name)) for name in FILES]
        return [at if isinstance(at, str) else hf_hub_download(provider.model, name) for name, at in cached]
    except Exception as error:  # The hub's errors, and its HTTP library's, share no base class.
        what = f"could not download {provider.model} from Hugging Face ({type(error).__name__})."
        raise provider.failure(ErrorCode.PROVIDER_UNREACHABLE, what) from None


@cache
def _load(provider: Provider) -> tuple[Any, Any]:
    weights, vocabulary = download(provider)
    import onnxruntime
    from tokenizers import Tokenizer

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    try:
        session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        tokenizer = Tokenizer.from_file(vocabulary)
    except Exception:  # Both libraries raise bare exceptions.
        what = f"could not load its model, which needs {' and '.join(FILES)}."
        raise provider.failure(ErrorCode.PROVIDER_ERROR, what) from None
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return session, tokenizer


def _embed(provider: Provider, text: str) -> Any:
    """The mean of a text's token vectors, at unit length. A long text is read window by window."""
    import numpy

    session, tokenizer = _load(provider)
    start, *tokens, end = tokenizer.encode(text).ids
    total = 0
    for offset in range(0, max(len(tokens), 1), WINDOW_TOKENS):
        ids = numpy.array([[start, *tokens[offset : offset + WINDOW_TOKENS], end]], dtype=numpy.int64)
        ones, zeros = numpy.ones_like(ids), numpy.zeros_like(ids)
        feed = {"input_ids": ids, "attention_mask": ones, "token_type_ids": zeros}
        total += session.run(None, feed)[0][0].sum(axis=0)
    return total / numpy.linalg.norm(total)


@lru_cache(maxsize=64)
def _option_vectors(provider: Provider, options: tuple[str, ...]) -> Any:
    import numpy

    return numpy.stack([_embed(provider, option[:MAX_CHARACTERS]) for option in options])


def _shares(provider: Provider, text: str, options: tuple[str, ...]) -> list[float]:
    _load(provider)
    import numpy

    weights = numpy.exp(SCALE * (_option_vectors(provider, options) @ _embed(provider, text)))
    return (weights / weights.sum()).tolist()
