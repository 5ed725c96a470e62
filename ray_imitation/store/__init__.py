"""The results folder: the only record of what is done."""
