import calendar

from years import is_leap

assert all(bool(is_leap(year)) == calendar.isleap(year) for year in range(1582, 2500))
