# Sync 1,000 contacts into the CRM, showing only counts
from servers import crm, drive

SHEET_ID = "contacts"
FIELDS = ["name", "phone", "company"]

sheet = await drive.get_sheet(sheet_id=SHEET_ID)
known = await crm.query_leads(limit=5000)
leads = {lead["email"]: lead for lead in known["leads"]}

counts = {"created": 0, "updated": 0, "unchanged": 0}
for contact in sheet["rows"]:
    fields = {field: contact[field] for field in FIELDS}
    lead = leads.get(contact["email"])
    if lead is None:
        await crm.create_lead(email=contact["email"], **fields)
        counts["created"] += 1
    elif any(lead[field] != value for field, value in fields.items()):
        await crm.update_lead(lead_id=lead["id"], **fields)
        counts["updated"] += 1
    else:
        counts["unchanged"] += 1

counts
