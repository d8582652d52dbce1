"""Run records in, verdict out."""
