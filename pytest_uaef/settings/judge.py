"""Which model judges, and how patiently it is called."""

from typing import Annotated

from pydantic import Field, field_validator

from pytest_uaef._util.urls import is_web_address
from pytest_uaef.models import Model
from pytest_uaef.models.trace import Amount

DEFAULT_MODEL = "us.anthropic.claude-sonnet-4-6"

Seconds = Annotated[float, Field(gt=0, le=86_400)]


class ModelSettings(Model):
    model_id: str = DEFAULT_MODEL
    temperature: Amount = 0.0
    max_tokens: int = Field(2048, gt=0)


class JudgeSettings(ModelSettings):
    """`base_url` and `api_key` stay out of dumps and reprs. Prices are per million tokens."""

    base_url: str | None = Field(None, exclude=True, repr=False)
    api_key: str | None = Field(None, exclude=True, repr=False)
    retry_attempts: int = Field(3, ge=1)
    retry_delay: Amount = 1.0
    timeout: Seconds = 90.0
    deadline: Seconds = 120.0
    max_content_chars: int = Field(400_000, gt=0)
    input_price: Amount | None = None
    output_price: Amount | None = None

    @field_validator("base_url")
    @classmethod
    def _is_a_web_address(cls, url: str | None) -> str | None:
        if not url:
            return None
        if not is_web_address(url.strip()):
            raise ValueError("write a whole address, such as http://localhost:11434/v1")
        return url.strip()

    @field_validator("api_key")
    @classmethod
    def _fits_a_header(cls, key: str | None) -> str | None:
        key = (key or "").strip()
        if not (key.isascii() and key.isprintable()):
            raise ValueError("a key is one line of ASCII characters; copy it again")
        return key or None


class InsightSettings(ModelSettings):
    temperature: Amount = 0.3
    max_tokens: int = Field(4096, gt=0)
