"""Images as arrays, the one reader of users' image files, and sheets to look at."""
