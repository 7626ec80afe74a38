"""Files, and conversions to and from other libraries."""
