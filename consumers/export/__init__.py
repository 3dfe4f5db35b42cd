"""Events as rows in Parquet or JSON Lines files, for analytics."""
