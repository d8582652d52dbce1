"""Outcomes, whole numbers and rates, as people and spreadsheets write them."""

import re
from collections.abc import Sequence
from decimal import Decimal

BLANK = {"", "-", "\N{EN DASH}", "\N{EM DASH}", "?", "na", "n/a", "#n/a", "nan", "none", "null"}
BLANK |= {"tbd", "todo", "pending", "#ref!", "#value!"}
YES = "true yes y success successful succeeded pass passed solved ok ✓ ✔ ✅ 成功 是"
NO = "false no n fail failed failure unsuccessful timeout diverged invalid_action ✗ ✘ ❌ 失败 否"
EXCEL_YES, EXCEL_NO = "wahr vrai verdadero vero verdadeiro waar", "falsch faux falso onwaar"
WORDS = {
    **dict.fromkeys(f"{YES} {EXCEL_YES}".split(), True),
    **dict.fromkeys(f"{NO} {EXCEL_NO}".split(), False),
}
TOTAL = re.compile(
    r"(grand |sub-? ?)?totals?\b.*|overall\b.*|.* total|all( \w+s)?|sum|combined|aggregated?"
    r"|gesamt|summe|总计|合计"
    r"|(?P<mean>(average|avg|mean|平均)\.?( *\(.*| (of|over|across|success|sr|rate)\b.*)?)",
    re.IGNORECASE,
)
FRACTION = re.compile(r"(\d{1,12}) *(?:/|of|out of) *(\d{1,12})(?: *\(.*\))?")
GROUPED = re.compile(r"[1-9]\d{0,2}([,.' \xa0\u202f])\d{3}(\1\d{3}){0,5}")
DECIMAL = re.compile(r"[-+]?(\d{1,30}([.,]\d{0,30})?|[.,]\d{1,30})(e[-+]?\d{1,2})?", re.IGNORECASE)


def is_blank(text: str) -> bool:
    return text.casefold() in BLANK


def is_total(text: str) -> bool:
    return TOTAL.fullmatch(text.strip("*_:= ")) is not None


def is_mean(text: str) -> bool:
    return bool((match := TOTAL.fullmatch(text.strip("*_:= "))) and match["mean"])


def number(text: str) -> Decimal | None:
    return Decimal(text.replace(",", ".")) if DECIMAL.fullmatch(text) else None


def outcome(text: str) -> bool | None:
    """None for what is neither a success nor a failure."""
    if (value := number(text)) in (0, 1):
        return value == 1
    return WORDS.get(text.casefold().removesuffix("\ufe0f"))


def whole_numbers(texts: Sequence[str]) -> list[int | None]:
    """None for what is not one. "1,000" can be 1 or 1000, unless beside a "50" or a "1,024"."""
    odd = [text for text in texts if not (text.isdecimal() and len(text) < 30)]
    if not odd:
        return list(map(int, texts))
    grouped = (text for text in odd if GROUPED.fullmatch(text))
    is_grouped = len(odd) < len(texts) or not all(re.fullmatch(r"\d+[,.]000", t) for t in grouped)

    def parse(text: str) -> int | None:
        if GROUPED.fullmatch(text):
            return int(re.sub(r"\D", "", text)) if is_grouped else None
        value = number(text)
        # A spreadsheet that writes 1.23E+15 has dropped the other digits.
        is_exact = value is not None and not re.search(r"^\d\.?\d{0,5}E\+\d\d", text)
        return int(value) if is_exact and value is not None and value == int(value) else None

    return list(map(parse, texts))


def successes_at(rate: str, episodes: int, scale: int) -> int | None:
    """The count that gives this rate as it is rounded, if there is one."""
    value = number(rate.removesuffix("%").rstrip())
    if value is None or not 0 <= value <= (scale := 100 if rate.endswith("%") else scale):
        return None
    successes = round(value * episodes / scale)
    return successes if fits_rate(rate, successes, episodes, scale) else None


def fits_rate(rate: str, successes: int, episodes: int, scale: int) -> bool:
    value = number(rate.removesuffix("%").rstrip())
    if value is None or not episodes:
        return not episodes
    scale = 100 if rate.endswith("%") else scale
    # Rates are cut short as often as they are rounded. A bare 0.5 or 1 was not rounded to that.
    last_digit = min(10.0 ** int(value.as_tuple().exponent), scale / 100)
    return abs(float(value) - scale * successes / episodes) < max(last_digit * 0.999, 1e-6 * scale)
