"""The base of every options class, and the registries that find one by name."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from typing import Annotated, Any, Generic, Literal, NoReturn, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator
from pydantic_core import InitErrorDetails, PydanticCustomError

from tsflow.core.errors import suggest

Auto = Literal["auto"]
T = TypeVar("T")


def listed(value: Any) -> Any:
    """A single value stands for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


def compact(value: Any) -> str:
    """A value as a label shows it, without spaces."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{compact(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(compact, value))}]"
    return "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


class _MarkedInSchema:
    """Tells the JSON Schema that a single value is allowed too."""

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> Any:
        return handler(schema) | {"x-one-or-more": True}


OneOrMore = Annotated[tuple[T, ...], BeforeValidator(listed), _MarkedInSchema()]


def _mistake(problem: str, repair: str) -> PydanticCustomError:
    return PydanticCustomError("mistake", "{problem} {repair}", {"problem": problem, "repair": repair})


def reject(problem: str, repair: str, at: str | None = None) -> NoReturn:
    """Refuse a value inside a validator. `at` names the field when the validator sees the whole class."""
    if at is None:
        raise _mistake(problem, repair)
    detail = InitErrorDetails(type=_mistake(problem, repair), loc=(at,), input=None)
    raise ValidationError.from_exception_data("options", [detail])


class Options(BaseModel):
    """Validated, immutable options: the schema, the reference docs and the cache key in one place."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)

    @model_validator(mode="wrap")
    @classmethod
    def _suggest_keys(cls, value: Any, handler: Any) -> Any:
        try:
            return handler({} if value is None else value)
        except ValidationError as invalid:
            details = []
            for error in invalid.errors(include_url=False):
                field = cls.model_fields.get(str(error["loc"][0])) if error["loc"] else None
                context = {"help": field.description or "" if field else "", **error.get("ctx", {})}
                kind = PydanticCustomError(error["type"], error["msg"], context)
                if error["type"] == "extra_forbidden":
                    key = str(error["loc"][-1])
                    kind = _mistake(f"unknown key {key!r}.", suggest(key, cls.model_fields))
                details.append(InitErrorDetails(type=kind, loc=error["loc"], input=error["input"]))
            raise ValidationError.from_exception_data(cls.__name__, details) from None


class Registry(Generic[T]):
    """Classes by the name that configs use. Built-in ones are imported when first asked for."""

    def __init__(self, noun: str, package: str, classes: Mapping[str, str]) -> None:
        self.noun, self._package, self._classes = noun, package, classes
        self._plugins: ContextVar[Mapping[str, type[T]] | None] = ContextVar(noun, default=None)

    def is_built_in(self, name: str) -> bool:
        return name.lower() in self._classes

    def names(self) -> list[str]:
        return [*self._classes, *(self._plugins.get() or {}), *self._entry_points()]

    def __getitem__(self, name: str) -> type[T]:
        """The class called `name`. An unknown name is a validation error."""
        if self.is_built_in(name):
            module, attribute = self._classes[name.lower()].split(":")
            return getattr(import_module(f"{self._package}.{module}"), attribute)
        if name in (plugins := self._plugins.get() or {}):
            return plugins[name]
        if name in (installed := self._entry_points()):
            cls = installed[name].load()
            cls.name = name
            return cls
        reject(f"unknown {self.noun} {name!r}.", suggest(name, self.names()))

    @contextmanager
    def extended(self, plugins: Mapping[str, type[T]]) -> Iterator[None]:
        """Know a config's plugins for a while, so that they never reach another config."""
        token = self._plugins.set(plugins)
        try:
            yield
        finally:
            self._plugins.reset(token)

    def _entry_points(self) -> dict[str, Any]:
        from importlib.metadata import entry_points

        return {point.name: point for point in entry_points(group=self._package)}
