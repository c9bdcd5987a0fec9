"""Works out the geometry of each picture. The templates turn it into SVG, and escape its text."""
