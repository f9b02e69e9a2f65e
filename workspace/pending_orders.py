# Find the pending orders among 10,000 rows
from servers import drive

STATUS = "pending"
LIMIT = 5

sheet = await drive.get_sheet(sheet_id="orders")
orders = [row for row in sheet["rows"] if row["status"] == STATUS]
print(f"{len(orders)} of {len(sheet['rows']):,} orders are {STATUS}")
orders[:LIMIT]
