"""Multi-target tracking, event extraction, the offline API."""
