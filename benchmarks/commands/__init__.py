"""Every command and its Python call, on a small input and a large one, beside a floor."""
