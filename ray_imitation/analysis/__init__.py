"""Statistics, tables, figures and the report. Reads the store and nothing else."""
