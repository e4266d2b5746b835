"""Settings of DRF and of the OpenAPI document."""

REST_FRAMEWORK = {
    "DEFAULT_SCHEMA_CLASS": "registry.api.spectacular.Schema",
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "registry.api.authentication.KeyAuthentication",
        "registry.api.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["registry.api.permissions.DenyAll"],
    "DEFAULT_PARSER_CLASSES": ["registry.api.formats.StrictJSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["registry.api.formats.JSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "registry.api.formats.AlwaysJSON",
    "EXCEPTION_HANDLER": "registry.api.exceptions.exception_handler",
}

SPECTACULAR_SETTINGS = {
    "TITLE": "Imprint",
    "DESCRIPTION": "A registry for prompts and decision schemas.",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "COMPONENT_SPLIT_PATCH": False,
    # A serializer's docstring is for those who read the code.
    "DISABLE_DOCSTRING_DESCRIPTIONS": True,
    "POSTPROCESSING_HOOKS": [],
    # It would warn that each path parameter is taken for a string, which each is.
    "DISABLE_ERRORS_AND_WARNINGS": True,
    "APPEND_COMPONENTS": {"securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
}
