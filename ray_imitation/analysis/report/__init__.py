"""Tables, plots, lexicons and the page. Nothing here is specific to the paper."""
