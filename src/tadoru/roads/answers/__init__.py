"""What a user asks for: ETAs, link times and routes."""
