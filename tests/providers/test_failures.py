import pytest
from msgspec.structs import replace

from imprint_client.errors import Invalid
from imprint_core.providers import Usage, chat_requests, is_outage, load_providers, needs_operator
from tests.decisions.fake_provider import Raw, chat_reply
from tests.providers.stand_ins import KEY
from tests.providers.support import chat, decide, failure

BILLING = chat_reply('{"answer": "billing"}')


def error(status, message="", **more):
    return Raw(status, {"error": {"message": message, **more}})


def cut_off(text):
    body = chat_reply(text)
    body["choices"][0]["finish_reason"] = "length"
    return body


@pytest.mark.parametrize(
    "body",
    [
        {"error": {"message": "No such model"}},
        [{"error": {"code": 404, "message": "No such model"}}],
        {"error": "No such model"},
        {"object": "error", "message": "No such model"},
        {"detail": "No such model"},
        {"detail": [{"loc": ["body", "model"], "msg": "No such model", "input": "private"}]},
        {"message": {"detail": [{"loc": ["body"], "msg": "No such model"}]}},
    ],
)
def test_an_explanation_is_found_in_any_shape(fake, scripted, body):
    fake.says(Raw(404, body))
    assert failure(chat, scripted).message.endswith(": No such model")


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("Project proj_abc1 may not use this project's model.", None),
        ("Keys start with sk and take max_tokens.", None),
        (f"Bad key {KEY}.", "Bad key ***"),
        ("Bad key 'sk-proj-****cY2k'", "Bad key '***'"),
        ("The key sk-...cY2k ends in cY2k.", "The key *** ends in ***"),
        (f"At /v1?key={KEY[10:22]}&a=1", "At ***"),
        ("The token in-the-address is wrong", "The token *** is wrong"),
        ("a" * 290 + f" {KEY}", "a" * 290 + " ***"),
        ("Not \x1b[31mred\x00", "Not [31mred"),
    ],
)
def test_only_the_words_that_hold_a_secret_are_hidden(fake, scripted, monkeypatch, said, shown):
    monkeypatch.setenv("PLANTED", KEY)
    fake.says(error(400, said))
    provider = replace(scripted, key_env="PLANTED", url=f"{fake.url}?token=in-the-address")
    assert failure(chat, provider).message == f"Provider 'main' answered HTTP 400: {shown or said}"


PER_MINUTE = [{"violations": [{"quotaId": "GenerateRequestsPerMinutePerProject"}]}, {"retryDelay": "41.5s"}]


@pytest.mark.parametrize(
    ("reply", "code", "requests", "passes"),
    [
        (
            error(429, "You exceeded your current quota.", details=PER_MINUTE),
            "provider_rate_limited",
            1,
            True,
        ),
        (Raw(429, headers={"Retry-After-Ms": "1", "Retry-After": "60"}), "provider_rate_limited", 3, True),
        (
            error(400, "You have reached your specified API usage limits."),
            "provider_quota_exhausted",
            1,
            False,
        ),
        (error(402), "provider_quota_exhausted", 1, False),
        (error(403, "This user may not use this model."), "provider_denied", 1, False),
        (error(200, "Upstream is busy.", code=429), "provider_rate_limited", 3, True),
        (error(529, "Overloaded"), "provider_error", 3, True),
        (error(400, "The context is too long."), "provider_error", 1, None),
    ],
)
def test_a_failure_says_whether_to_wait_or_to_act(fake, scripted, reply, code, requests, passes):
    fake.says(reply)
    failed = failure(chat, scripted)
    assert (failed.code, len(fake.requests)) == (code, requests)
    assert (is_outage(failed), needs_operator(failed)) == (passes is True, passes is False)


@pytest.mark.parametrize("text", [None, "", '{"ans'])
def test_a_decision_that_is_cut_off_says_so(fake, scripted, text):
    fake.says(cut_off(text))
    assert "was cut off" in failure(decide, scripted).message


def test_a_model_that_thinks_first_is_asked_for_a_letter_only_once(fake, scripted):
    fake.says(cut_off(""), BILLING)
    assert [decide(scripted).usage for _ in range(2)] == [Usage(60, 4), Usage(30, 2)]


def test_a_refusal_without_a_cause_is_believed_the_second_time_in_a_row(fake, scripted):
    fake.says(error(400), BILLING, chat_reply("A"), error(400), BILLING, error(400), BILLING)
    assert {decide(scripted).decision for _ in range(5)} == {"billing"}
    assert ["logprobs" in it["body"] for it in fake.requests] == [1, 0, 1, 1, 0, 1, 0, 0]


@pytest.mark.parametrize("is_taken", [True, False])
def test_a_model_gets_its_thinking_back_if_it_takes_it(fake, scripted, is_taken):
    called = {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "clock"}}]}
    refusal = [] if is_taken else [error(400, "messages.0.reasoning_content: Extra inputs are not permitted")]
    fake.says(chat_reply(None, reasoning_content="Hm.", **called), *refusal, chat_reply("Noon."))
    assert chat(scripted, [chat(scripted).signature.attached(called)]).text == "Noon."
    assert fake.requests[-1]["body"]["messages"] == [
        called | {"reasoning_content": "Hm."} if is_taken else called
    ]


def test_an_error_that_quotes_an_input_teaches_nothing(fake, scripted):
    fake.says(error(400, "Cannot take 'logprobs temperature max_tokens unsupported schema'"))
    assert failure(decide, scripted).code == "provider_error"
    first = fake.requests[0]["body"]
    fake.says(chat_reply("A"))
    decide(scripted)
    assert fake.requests[-1]["body"] == first


def test_a_refusal_is_remembered_for_one_model_one_value_and_one_hour(fake, scripted, monkeypatch):
    fake.says(
        lambda request: error(400, "top_k is wrong") if request.get("top_k") == -5 else chat_reply("Hi")
    )

    def requests(provider=scripted, top_k=-5):
        fake.requests.clear()
        chat(provider, optional={"top_k": top_k})
        return [it["body"].get("top_k") for it in fake.requests]

    assert [requests(), requests(), requests(top_k=40)] == [[-5, None], [None], [40]]
    monkeypatch.setattr(chat_requests, "REMEMBERED_SECONDS", 0)
    other = replace(scripted, model="other")
    assert requests(other) == requests(other) == [-5, None]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f'headers = {{ api-key = "{KEY}" }}', "any secret under headers_env"),
        (f'headers = {{ Authorization = "Bearer {KEY}" }}', "any secret under headers_env"),
        ('headers = { X-Team = "a\\r\\nHost: b" }', "headers must be"),
        ('headers = { Host = "b" }', "headers must be"),
        ("headers = { X-Team = 7 }", "headers must be"),
        (f'headers_env = {{ X-Token = "{KEY}" }}', "environment variables"),
        ('key_env = "A"\nkey_header = "api key"', "name of a header"),
        ('key_header = "api-key"', "needs key_env"),
        ('key_env = "A"\nheaders_env = { authorization = "B" }', "one header twice"),
        *((f"concurrency = {value}", "from 1 to 200") for value in (0, 201, 1.5, "true")),
    ],
)
def test_a_wrong_setting_names_the_cause(fake, tmp_path, text, cause):
    (tmp_path / "providers.toml").write_text(fake.table(more=text))
    with pytest.raises(Invalid) as caught:
        load_providers(tmp_path / "providers.toml")
    assert cause in caught.value.message
    assert KEY not in caught.value.message
