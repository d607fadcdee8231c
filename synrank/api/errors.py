"""The wire formats of errors."""

from typing import Any

from synrank.core.errors import SynrankError

_ELASTIC_TYPES = {
    400: "illegal_argument_exception",
    401: "security_exception",
    403: "security_exception",
    404: "index_not_found_exception",
}


class HttpError(SynrankError):
    """An error of the HTTP layer itself, with any `status`."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status, self.code = status, code


def format_native_error(error: SynrankError) -> Any:
    return {"error": {"code": error.code, "message": str(error), "field": error.field}}


def format_elasticsearch_error(error: SynrankError, error_type: str | None = None) -> dict[str, Any]:
    cause = {"type": error_type or _ELASTIC_TYPES.get(error.status, error.code), "reason": str(error)}
    return {"error": {"root_cause": [cause], **cause}, "status": error.status}
