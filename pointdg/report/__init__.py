"""Every table and page, from the files of finished runs alone."""
