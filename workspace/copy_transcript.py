# Copy a 50,000-token transcript into the CRM without reading it
from servers import crm, drive

DOCUMENT_ID = "transcript"
LEAD_ID = 1

document = await drive.get_document(document_id=DOCUMENT_ID)
lead = await crm.update_lead(lead_id=LEAD_ID, notes=document["content"])
{"lead": lead["id"], "copied": document["title"], "characters": len(document["content"])}
