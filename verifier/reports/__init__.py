"""Everything that is shown to a user. No other package prints."""
