"""Makes every form under /admin/ idempotent: a duplicate submission gets the first one's response."""
