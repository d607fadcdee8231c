"""User-facing exceptions. Each message states the cause, then the remedy."""


class SynrankError(Exception):
    """Base class of every error that synrank raises deliberately. `status` is its HTTP status code."""

    code = "error"
    status = 500

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class InvalidInputError(SynrankError):
    code = "invalid_input"
    status = 400


class UnauthorizedError(SynrankError):
    code = "unauthorized"
    status = 401


class ForbiddenError(SynrankError):
    code = "forbidden"
    status = 403


class NotFoundError(SynrankError):
    code = "not_found"
    status = 404


class ConflictError(SynrankError):
    """The request is valid, but conflicts with the state of the index or the installation."""

    code = "conflict"
    status = 409


class TooLargeError(SynrankError):
    code = "too_large"
    status = 413


class RateLimitError(SynrankError):
    code = "rate_limited"
    status = 429


class EngineError(SynrankError):
    """The cluster or the disk failed. A retry of the same request may succeed."""

    code = "engine_error"
    status = 503
