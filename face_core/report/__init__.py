"""What an evaluation finds: tables, and the ways to show them."""
