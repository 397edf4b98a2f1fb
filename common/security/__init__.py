"""Who is calling, and how a link is protected."""
