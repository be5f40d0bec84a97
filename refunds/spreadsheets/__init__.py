"""Tables as people save them: one reader for CSV and XLSX, and writers that emit no formula."""
