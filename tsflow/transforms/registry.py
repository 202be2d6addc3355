"""Transforms by name. A new one is a class in this package and a line here."""

from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, ValidationError, WithJsonSchema
from pydantic_core import InitErrorDetails, PydanticCustomError

from tsflow.core.options import Registry, reject
from tsflow.transforms.base import Transform

TRANSFORMS: Registry[Transform] = Registry(
    "transform",
    "tsflow.transforms",
    {
        "log": "monotone:Log",
        "log1p": "monotone:Log1p",
        "sqrt": "monotone:Sqrt",
        "boxcox": "boxcox:BoxCox",
        "scale": "scale:Scale",
        "difference": "difference:Difference",
        "detrend": "detrend:Detrend",
        "deseasonalize": "deseasonalize:Deseasonalize",
        "profile": "profile:Profile",
        "regress": "regress:Regress",
        "safe_log": "safe_log:SafeLog",
        "smooth": "smooth:Smooth",
        "impute": "impute:Impute",
        "outliers": "outliers:Outliers",
        "wall_clock": "wall_clock:WallClock",
    },
)


def parse_transform(value: Any) -> Transform:
    """From `log` or `{impute: {method: linear}}`."""
    if isinstance(value, Transform):
        return value
    if isinstance(value, str):
        value = {value: None}
    if not isinstance(value, dict) or len(value) != 1:
        reject(
            f"{value!r} is not one transform.", "Write a name, or a name with options: impute: {limit: 3}."
        )
    ((name, options),) = value.items()
    try:
        return TRANSFORMS[str(name)].model_validate(options)
    except ValidationError as invalid:
        details = [
            InitErrorDetails(
                type=PydanticCustomError(error["type"], error["msg"], error.get("ctx")),
                loc=(name, *error["loc"]),
                input=error["input"],
            )
            for error in invalid.errors()
        ]
        raise ValidationError.from_exception_data(name, details) from None


def describe_transform(transform: Transform) -> Any:
    """The reverse of `parse_transform`, with every default filled in."""
    options = transform.model_dump(mode="json", by_alias=True)
    return {transform.name: options} if options else transform.name


AnyTransform = Annotated[
    Transform,
    PlainValidator(parse_transform),
    PlainSerializer(describe_transform),
    WithJsonSchema({"x-registry": "transform"}),
]
