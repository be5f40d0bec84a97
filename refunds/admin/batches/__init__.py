"""The pages of a batch: upload, preview, approval and progress."""
