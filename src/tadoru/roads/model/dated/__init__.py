"""What depends on the date: the day's traffic, and changes in links' times."""
