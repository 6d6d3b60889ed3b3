"""The classes of `salt.exceptions`."""

from typing import Any

from saltern.errors import ArgumentError, CommandError, SalternError


class SaltException(SalternError):
    def __init__(self, message: object = "") -> None:
        self.message = self.strerror = str(message)
        super().__init__(self.message)


class CommandExecutionError(SaltException, CommandError):
    def __init__(self, message: object = "", info: Any = None) -> None:
        self.error = self.strerror_without_changes = str(message)
        self.info = info
        super().__init__(f"{message}\nAdditional info: {info}" if info else message)


class SaltInvocationError(SaltException, ArgumentError, TypeError):
    pass


class SaltSystemExit(SaltException):
    def __init__(self, code: int = 0, msg: str | None = None) -> None:
        self.code = code
        super().__init__(msg or f"exit status {code}")


class SaltRenderError(SaltException):
    def __init__(self, message: object, line_num: int | None = None, **_: Any) -> None:
        self.error, self.line_num = str(message), line_num
        super().__init__(message)


class ArgumentValueError(CommandExecutionError): ...


class CheckError(CommandExecutionError): ...


class InvalidConfigError(CommandExecutionError): ...


class AuthenticationError(SaltException): ...


class AuthorizationError(SaltException): ...


class CommandNotFoundError(SaltException): ...


class FileLockError(SaltException): ...


class LoaderError(SaltException): ...


class MinionError(SaltException): ...


class SaltCacheError(SaltException): ...


class SaltClientError(SaltException): ...


class SaltCloudException(SaltException): ...


class SaltCloudConfigError(SaltCloudException): ...


class SaltCloudSystemExit(SaltCloudException): ...


class SaltConfigurationError(SaltException): ...


class SaltMasterError(SaltException): ...


class SaltReqTimeoutError(SaltException): ...


class SaltRunnerError(SaltException): ...


class SaltTimeoutError(SaltException): ...


class TimedProcTimeoutError(SaltException): ...


class DeserializationError(SaltRenderError): ...


class SerializationError(SaltException): ...


def get_error_message(error: BaseException) -> Any:
    return error.args[0] if error.args else ""
