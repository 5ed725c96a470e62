"""Rendering: tables, plots and the page. Knows no paper."""
