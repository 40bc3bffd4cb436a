"""Reports that are kept between runs, by the content that they are about."""
