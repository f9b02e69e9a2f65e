# Create a lead, or update it if its email is already there
from servers import crm

EMAIL = "robin.ashby@example.com"
NAME = "Robin Ashby"
COMPANY = "Juniper Works"
STATUS = "qualified"

found = await crm.query_leads(email=EMAIL)
fields = {"name": NAME, "company": COMPANY, "status": STATUS}
if found["leads"]:
    lead = await crm.update_lead(lead_id=found["leads"][0]["id"], **fields)
else:
    lead = await crm.create_lead(email=EMAIL, **fields)

{"action": "updated" if found["leads"] else "created", "lead": lead["id"]}
