# Add up orders and revenue by month
from collections import defaultdict

from servers import drive

LEAVE_OUT = ["cancelled", "refunded"]

sheet = await drive.get_sheet(sheet_id="orders")
amounts = defaultdict(list)
for row in sheet["rows"]:
    if row["status"] not in LEAVE_OUT:
        amounts[row["date"][:7]].append(row["amount"])

[
    {"month": month, "orders": len(values), "revenue": round(sum(values), 2)}
    for month, values in sorted(amounts.items())
]
