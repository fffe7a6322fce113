import unittest

from years import is_leap


class LeapTest(unittest.TestCase):
    def test_ordinary(self) -> None:
        self.assertTrue(is_leap(2024))
        self.assertFalse(is_leap(2023))

    def test_centuries(self) -> None:
        self.assertFalse(is_leap(1900))
        self.assertTrue(is_leap(2000))
