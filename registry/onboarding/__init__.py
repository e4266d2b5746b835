"""What a new installation starts with: its first admin, and sample content."""
