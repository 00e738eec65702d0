"""Long data: search on a sample of the rows, then take Newton steps that only sum over blocks of them."""
