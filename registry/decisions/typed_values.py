from registry.evaluations.parsing import parse_inputs as typed_inputs  # noqa: F401
