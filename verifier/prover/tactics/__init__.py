"""Ways to prove two terms equal where they do not have the same form."""
