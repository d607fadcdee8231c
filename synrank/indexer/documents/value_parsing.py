"""Parsing of numbers, prices and dates, for documents and filters alike. A value with two readings gets neither."""

import calendar
import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from typing import NamedTuple

from synrank.core.timezones import parse_timezone

Scalar = str | int | float | bool

_MAX_LENGTH = 256
_MAX_EXPONENT = 308
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
# NFKC would also turn 1² into 12.
_TO_ASCII = {code_point: code_point - 0xFEE0 for code_point in range(0xFF01, 0xFF5F)} | str.maketrans(
    "\u3000\u00a0\u202f\u2009\u2212￥￡", "    -¥£"
)

_CURRENCY = r"(?:[A-Z]{0,3}[$¥]|[€£₩₹₽]|RMB|CNY|USD|EUR|GBP|JPY|HKD|TWD|NTD|SGD|AUD|CAD|CHF|KRW|INR|人民币|人民幣)"
_NUMBER_PATTERN = re.compile(
    rf"""(?P<sign>[-+])?(?:(?P<prefix>{_CURRENCY})\ ?(?(sign)|(?P<inner_sign>-)?))?
    (?: (?P<integer>[0-9]+ | [1-9][0-9]{{0,2}}(?:,[0-9]{{3}})+ | (?=\.))(?:\.(?P<fraction>[0-9]+))?
      | (?P<spaced>[1-9][0-9]{{0,2}}(?:[ '][0-9]{{3}})+)(?:[.,](?P<spaced_fraction>[0-9]+))?
      | (?P<dotted>[0-9]+ | [1-9][0-9]{{0,2}}(?:\.[0-9]{{3}})+),(?P<comma_fraction>[0-9]{{1,2}}) )
    (?:e(?P<exponent>[-+]?[0-9]{{1,3}}))?
    \ ?(?P<multiplier>[千百]?[万萬]|[千亿億])?\ ?(?P<suffix>{_CURRENCY}|[美港欧歐日]?元|[块塊圆圓円])?""",
    re.VERBOSE | re.IGNORECASE,
)
_MULTIPLIER_EXPONENTS = {"百": 2, "千": 3, "万": 4, "萬": 4, "亿": 8, "億": 8}
_IDENTIFIER_PATTERN = re.compile(r"\+[0-9 ]+|-?0[0-9]+|[0-9]+[eE][0-9]+")

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:length]: month for month, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, 9)}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},?\ )?"
_DAY_AND_SUFFIX = r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th)?"
_TIME = r"""(?:\ ?\(?(?:星期|周|週)[一二三四五六日天]\)?)?
    (?:(?:,?\ (?:at\ )?|T|(?<![0-9])|(?=[^0-9]))(?P<period>凌晨|早上|上午|中午|下午|晚上)?\ ?
      (?P<hour>[0-9]{1,2})
      (?:(?:[:时時点點]|(?<=T[0-9]{2}))(?P<minute>[0-9]{1,2})分?
         (?::?(?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]+))?秒?)? | [时時点點] | (?=\ ?[ap]m))
      \ ?(?P<meridiem>[ap]m)?
      \ ?(?P<zone>Z|UTC|GMT|(?:UTC|GMT)?[-+][0-9]{1,2}(?::?[0-9]{2})?)?)?"""
_DATE_PATTERNS = [
    re.compile(day_pattern + _TIME, re.VERBOSE | re.IGNORECASE | re.ASCII)
    for day_pattern in (
        r"(?P<year>[0-9]{4})\ ?[-/.年]\ ?(?P<month>[0-9]{1,2})\ ?[-/.月]\ ?(?P<day>[0-9]{1,2})(?:\ ?[日号號])?",
        r"(?P<year>[0-9]{4})(?P<month>[0-9]{2})(?P<day>[0-9]{2})(?=T|\ [0-9]+:)",
        r"(?P<day>[0-9]{1,2})(?P<either_order>[-/.])(?P<month>[0-9]{1,2})(?P=either_order)(?P<year>[0-9]{4})",
        rf"{_WEEKDAY}{_DAY_AND_SUFFIX}[ -](?P<month>[a-z]{{3,9}})\.?,?[ -](?P<year>[0-9]{{4}})",
        rf"{_WEEKDAY}(?P<month>[a-z]{{3,9}})\.?\ {_DAY_AND_SUFFIX},?[ -](?P<year>[0-9]{{4}})",
    )
]
_COMPACT_DATE_PATTERN = re.compile(r"((?:19|2[01])[0-9]{2}|9999)([0-9]{2})([0-9]{2})([0-9]{4}|[0-9]{6})?")
_PERIOD_PATTERN = re.compile(r"([12][0-9]{3})(?:年|[-/年](0?[1-9]|1[0-2])月?)?")
_QUANTITY_PATTERN = re.compile(rf"(?:[-+约約]|{_CURRENCY}|(?:{'|'.join(_MONTHS)})\.?)? ?[0-9].{{0,30}}", re.IGNORECASE)


class TimeSpan(NamedTuple):
    """Inclusive bounds in microseconds since 1970. They are equal for a time, and differ for a day, month or year."""

    first: int
    last: int


def parse_number(scalar: Scalar) -> Decimal | None:
    """Return the exact value of a number or a price, whatever its currency, or None."""
    if isinstance(scalar, bool):
        return None
    if not isinstance(scalar, str):
        number = Decimal(int(scalar) if scalar % 1 == 0 else str(scalar))
        return number if number.is_finite() else None
    if len(scalar) > _MAX_LENGTH or not (match := _NUMBER_PATTERN.fullmatch(_normalize_text(scalar))):
        return None
    integer = re.sub(r"\D", "", match["integer"] or match["spaced"] or match["dotted"] or "")
    fraction = match["fraction"] or match["spaced_fraction"] or match["comma_fraction"] or ""
    is_euro = (match["prefix"] or match["suffix"] or "").upper() in ("€", "EUR")
    if is_euro and len(fraction) == 3 and 0 < int(integer or 0) < 1000:  # €1.299 may be 1299.
        return None
    exponent = int(match["exponent"] or 0) + sum(map(_MULTIPLIER_EXPONENTS.__getitem__, match["multiplier"] or ""))
    number = Decimal(f"{match['sign'] or match['inner_sign'] or ''}0{integer}.{fraction}e{exponent}")
    return number if abs(number.adjusted()) <= _MAX_EXPONENT else None


def is_identifier(scalar: Scalar) -> bool:
    """Return whether `scalar` is a code such as "007", "+8610" or "12E3", which equals no number."""
    return isinstance(scalar, str) and bool(_IDENTIFIER_PATTERN.fullmatch(_normalize_text(scalar)))


def resembles_quantity(text: str) -> bool:
    """Return whether `text` starts as a date or a price does, like "01/02/2026" or "5 kg"."""
    return bool(_QUANTITY_PATTERN.fullmatch(text))


def parse_date(text: str, zone: tzinfo) -> TimeSpan | None:
    """Return the day or the time that `text` names, or None. `zone` applies unless `text` has an offset."""
    if len(text) > _MAX_LENGTH:
        return None
    text = _normalize_text(text)
    for pattern in _DATE_PATTERNS:
        if match := pattern.fullmatch(text):
            try:
                return _build_time_span(match.groupdict(), zone)
            except ValueError, KeyError:
                return None
    return None


def parse_numeric_date(number: Decimal, zone: tzinfo) -> TimeSpan | None:
    """Read `number` as YYYYMMDD[hhmm[ss]], or as seconds or milliseconds since 1970, where only one is plausible."""
    if not 10**7 <= number < 10**14:
        return None
    if number % 1 == 0 and (match := _COMPACT_DATE_PATTERN.fullmatch(str(int(number)))):
        return parse_date("-".join(match.group(1, 2, 3)) + (f"T{match[4]}" if match[4] else ""), zone)
    if 10**8 <= number < 10**10:
        microseconds = int(number * 1_000_000)
    elif 4 * 10**11 <= number < 10**13:  # Smaller values are also seconds before the year 10000.
        microseconds = int(number * 1000)
    else:
        return None
    return TimeSpan(microseconds, microseconds)


def parse_period(text: str, zone: tzinfo) -> TimeSpan | None:
    """Return the year or month that `text` names, such as 2026, 2026-01 or 2026年1月, or None."""
    if not (match := _PERIOD_PATTERN.fullmatch(_normalize_text(text))):
        return None
    year, last_month = int(match[1]), int(match[2] or 12)
    last_day = date(year, last_month, calendar.monthrange(year, last_month)[1])
    return _span_days(date(year, int(match[2] or 1), 1), last_day, zone)


def compute_day_number(microseconds: int, zone: tzinfo) -> int:
    """Return the number of days from 1970-01-01 to the date in `zone` at `microseconds`."""
    try:
        offset = (_EPOCH + microseconds * _MICROSECOND).astimezone(zone).utcoffset()
    except OverflowError:  # Within a day of the years 0 or 10000.
        offset = zone.utcoffset(datetime.min if microseconds < 0 else datetime.max)
    return (microseconds * _MICROSECOND + (offset or timedelta())).days


def _normalize_text(text: str) -> str:
    return (text if text.isascii() else text.translate(_TO_ASCII)).strip()


def _build_time_span(parts: dict[str, str], zone: tzinfo) -> TimeSpan:
    """Convert the groups of a date pattern. Raise ValueError or KeyError if they are invalid or ambiguous."""
    month = int(parts["month"]) if parts["month"].isdigit() else _MONTHS[parts["month"].lower()]
    day_of_month = int(parts["day"])
    if parts.get("either_order") and month != day_of_month:
        month, day_of_month = sorted((month, day_of_month))
        if day_of_month <= 12:
            raise ValueError("the order of day and month is ambiguous")
    day = date(int(parts["year"]), month, day_of_month)
    if not parts["hour"]:
        return _span_days(day, day, zone)
    hour = _convert_hour(int(parts["hour"]), (parts["meridiem"] or parts["period"] or "").lower())
    microsecond = int((parts["fraction"] or "")[:6].ljust(6, "0"))
    time_of_day = time(hour, int(parts["minute"] or 0), int(parts["second"] or 0), microsecond)
    microseconds = _to_microseconds(day, time_of_day, parse_timezone(parts["zone"]) if parts["zone"] else zone)
    return TimeSpan(microseconds, microseconds)


def _convert_hour(hour: int, period: str) -> int:
    """Return `hour` of the `period` of the day, such as pm or 下午, on the 24-hour clock."""
    if period == "晚上" and not 5 <= hour % 12 <= 11:
        raise ValueError("a time after midnight may belong to either day")
    if period in ("pm", "下午", "晚上") or (period == "中午" and hour < 3):
        return hour + 12 if hour < 12 else hour
    return 0 if hour == 12 and period in ("am", "凌晨", "上午") else hour


def _span_days(first_day: date, last_day: date, zone: tzinfo) -> TimeSpan:
    # Where clocks go back at midnight, fold=1 selects the second occurrence of the last hour.
    return TimeSpan(
        _to_microseconds(first_day, time.min, zone), _to_microseconds(last_day, time.max.replace(fold=1), zone)
    )


def _to_microseconds(day: date, time_of_day: time, zone: tzinfo) -> int:
    return (datetime.combine(day, time_of_day, zone) - _EPOCH) // _MICROSECOND
