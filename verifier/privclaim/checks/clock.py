"""The one place that reads the clock. No output shows what it said."""

import datetime


def today() -> datetime.date:
    return datetime.datetime.now(datetime.UTC).date()
