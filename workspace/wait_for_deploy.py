# Poll a chat channel until the deployment is complete
import asyncio

from servers import chat

CHANNEL = "deployments"
PHRASE = "complete"
SECONDS_BETWEEN = 0.2
MAX_POLLS = 20

for _ in range(MAX_POLLS):
    history = await chat.get_channel_history(channel=CHANNEL)
    latest = history["messages"][0]
    print(latest["text"])
    if PHRASE in latest["text"]:
        break
    await asyncio.sleep(SECONDS_BETWEEN)
else:
    raise TimeoutError(f"No {PHRASE!r} in #{CHANNEL} after {MAX_POLLS} polls")

latest
