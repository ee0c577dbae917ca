"""Seeded cases of the size and shape of tau-bench's airline runs, or those runs themselves.

A case is a row of our dataset format. Its `trace` is a history of OpenAI messages, and `right`
says whether every expected call is in it with exactly its arguments.
"""

import json
from itertools import count, islice
from random import Random

from benchmarks.contenders.job import calls_of, covers

# Keeps each file under the size limit of a dataset.
CASES_PER_FILE = 5000
WRONG_SHARE = 0.3
WORDS = """a about after agent allowed and any are bag before booking cabin can cancel card change
confirm could customer date details each economy fare fee first flight for from gift have help hours
if in insurance is it later leg like may member must need not of on one only option or passenger
payment please price profile refund reservation return same seat should status thank that the then
this ticket to total travel trip upgrade voucher want we when which will with would you your"""
VOCABULARY = WORDS.split()
NAMES = ["Ada", "Bo", "Chen", "Dara", "Emeka", "Farah", "Gus", "Hana", "Ivo", "Jun", "Kai", "Lena"]
AIRPORTS = ["AMS", "BOS", "CDG", "DEN", "DUB", "LIS", "MIA", "OSL", "SEA", "YUL"]
CABINS = ["basic", "economy", "business"]


def prose(random, sentences):
    def sentence():
        words = random.choices(VOCABULARY, k=random.randint(6, 13))
        if random.random() < 0.4:
            figures = [f"${random.randint(20, 900)}", f"**{flight_number(random)}**", day(random)]
            words.insert(3, random.choice(figures))
        return " ".join(words).capitalize() + random.choice([". ", ". ", "? ", ".\n\n- "])

    return "".join(sentence() for _ in range(sentences)).rstrip("\n -")


def flight_number(random):
    return f"UA{random.randint(100, 999)}"


def day(random, year=2026):
    return f"{year}-{random.randint(1, 12):02}-{random.randint(1, 28):02}"


def person(random):
    first, last = random.sample(NAMES, 2)
    return {"first_name": first, "last_name": last, "dob": day(random, random.randint(1950, 2005))}


def flight(random):
    origin, destination = random.sample(AIRPORTS, 2)
    return {
        "flight_number": flight_number(random),
        "origin": origin,
        "destination": destination,
        "date": day(random),
        "departs": f"{random.randint(0, 23):02}:00:00",
        "seats": {cabin: random.randint(0, 20) for cabin in CABINS},
        "prices": {cabin: random.randint(50, 1500) for cabin in CABINS},
    }


def get_customer(random, customer):
    cards = [f"card_{random.randint(10**6, 10**7)}" for _ in range(random.randint(2, 4))]
    profile = person(random) | {
        "email": f"{customer}@example.com",
        "address": {"street": f"{random.randint(1, 999)} Mill Road", "city": "Dover"},
        "cards": {card: {"brand": "visa", "last_four": card[-4:], "id": card} for card in cards},
    }
    return {"customer_id": customer}, profile


def search_flights(random, _customer):
    flights = [flight(random) for _ in range(random.randint(1, 6))]
    return {key: flights[0][key] for key in ("origin", "destination", "date")}, flights


def book_trip(random, customer):
    flights = [flight(random) for _ in range(random.randint(1, 2))]
    arguments = {
        "customer_id": customer,
        "cabin": random.choice(CABINS),
        "flights": [{key: each[key] for key in ("flight_number", "date")} for each in flights],
        "passengers": [person(random) for _ in range(random.randint(1, 2))],
        "payment": {"id": f"card_{random.randint(10**6, 10**7)}", "amount": random.randint(9, 999)},
    }
    return arguments, arguments | {"flights": flights, "booking_id": f"{random.getrandbits(24):X}"}


def get_booking(random, customer):
    _, booking = book_trip(random, customer)
    return {"booking_id": booking["booking_id"]}, booking


def exchange(random, name, arguments, result):
    call_id = f"call_{random.getrandbits(96):x}"
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": call_id, "type": "function", "function": function}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call_id, "name": name, "content": json.dumps(result)},
    ]


def conversation(random, system, turns, tools):
    customer = f"{random.choice(NAMES).lower()}_{random.randint(1000, 99999)}"
    calls = [(random.randrange(turns), tool.__name__, *tool(random, customer)) for tool in tools]
    messages = [{"role": "system", "content": system}]
    for turn in range(turns):
        messages.append({"role": "user", "content": prose(random, random.randint(1, 3))})
        for when, *call in calls:
            messages += exchange(random, *call) if when == turn else []
        messages.append({"role": "assistant", "content": prose(random, random.randint(2, 9))})
    expected = [{"name": name, "arguments": arguments} for _, name, arguments, _ in calls[::2]]
    if random.random() < WRONG_SHARE:
        expected[-1]["arguments"] = expected[-1]["arguments"] | {"cabin": "first"}
    return messages, expected


def generated():
    random = Random(0)
    system = prose(random, 105)
    while True:
        later = random.choices([get_booking, search_flights, book_trip], k=random.randint(1, 9))
        yield conversation(random, system, random.randint(3, 10), [get_customer, *later])


def brief():
    """One turn and one call."""
    random = Random(0)
    while True:
        yield conversation(random, "Help the customer.", 1, [get_customer])


def recorded(path):
    """tau-bench's runs, over and over. A mark in each message keeps any cache from helping."""
    from benchmarks.tau_bench import expected_calls, read_runs

    def marked(message, lap):
        text = message["content"]
        if message["role"] == "system" or not text:
            return message
        if text.startswith(("{", "[{")):
            return message | {"content": text.replace("{", f'{{"copy": {lap}, ', 1)}
        return message | {"content": f"{text} ({lap})"}

    runs = read_runs(path)
    for lap in count():
        for run in runs:
            yield [marked(message, lap) for message in run["traj"]], expected_calls(run)


def cases(conversations, size):
    for number, (messages, expected) in enumerate(islice(conversations, size)):
        yield {
            "id": f"case-{number:06}",
            "input": messages[1]["content"],
            "trace": messages,
            "expected_tool_calls": expected,
            "right": covers(calls_of(messages), expected),
        }


def write(folder, rows):
    folder.mkdir()
    for number, row in enumerate(rows):
        with (folder / f"{number // CASES_PER_FILE:03}.jsonl").open("a", encoding="utf-8") as file:
            file.write(json.dumps(row) + "\n")
