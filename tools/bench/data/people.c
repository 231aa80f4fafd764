#include "tools/bench/data/people.h"

#include "base/random.h"

#include <inttypes.h>

enum {
    YOUNGEST = 18,
    AGES = 60,
    FIRST_JOINED = 1500000000,
    JOINING_SECONDS = 200000000,
    FIRST_USER = 1000000,
    USERS = 9000000,
};

static const char *const first_names[] = {
    "james",   "mary",      "john",    "patricia", "robert",  "jennifer",  "michael",  "linda",
    "william", "elizabeth", "david",   "barbara",  "richard", "susan",     "joseph",   "jessica",
    "thomas",  "sarah",     "charles", "karen",    "daniel",  "nancy",     "matthew",  "lisa",
    "anthony", "betty",     "mark",    "sandra",   "paul",    "ashley",    "steven",   "emily",
    "andrew",  "donna",     "kevin",   "michelle", "brian",   "laura",     "george",   "amanda",
    "jose",    "maria",     "juan",    "ana",      "luis",    "carmen",    "carlos",   "lucia",
    "miguel",  "sofia",     "pedro",   "camila",   "diego",   "valentina", "joao",     "beatriz",
    "wei",     "fang",      "jing",    "ming",     "yan",     "hui",       "lei",      "xin",
    "hiroshi", "yuki",      "takashi", "sakura",   "minjun",  "jiwoo",     "raj",      "priya",
    "amit",    "anjali",    "rahul",   "deepa",    "arjun",   "neha",      "mohammed", "fatima",
    "ahmed",   "aisha",     "ali",     "zainab",   "omar",    "layla",     "hassan",   "mariam",
    "ivan",    "olga",      "dmitri",  "natalia",  "sergei",  "elena",     "piotr",    "agnieszka",
    "hans",    "ursula",    "lukas",   "hannah",   "felix",   "greta",     "pierre",   "camille",
    "louis",   "chloe",     "marco",   "giulia",   "luca",    "francesca", "lars",     "ingrid",
    "kwame",   "amara",     "chidi",   "ngozi",    "mehmet",  "zeynep",    "noah",     "olivia",
    "liam",    "emma",
};

static const char *const last_names[] = {
    "smith",     "johnson",   "williams",     "brown",     "jones",     "miller",   "davis",    "wilson",
    "anderson",  "taylor",    "moore",        "jackson",   "martin",    "lee",      "thompson", "white",
    "harris",    "clark",     "lewis",        "robinson",  "walker",    "young",    "allen",    "king",
    "wright",    "scott",     "hill",         "green",     "adams",     "nelson",   "baker",    "hall",
    "campbell",  "mitchell",  "carter",       "roberts",   "murphy",    "kelly",    "obrien",   "evans",
    "garcia",    "rodriguez", "martinez",     "hernandez", "lopez",     "gonzalez", "perez",    "sanchez",
    "ramirez",   "torres",    "flores",       "silva",     "santos",    "oliveira", "pereira",  "costa",
    "wang",      "li",        "zhang",        "liu",       "chen",      "yang",     "huang",    "zhao",
    "wu",        "zhou",      "sato",         "suzuki",    "takahashi", "tanaka",   "watanabe", "kim",
    "park",      "choi",      "nguyen",       "tran",      "pham",      "singh",    "kumar",    "sharma",
    "patel",     "gupta",     "reddy",        "das",       "khan",      "hussain",  "rahman",   "ibrahim",
    "abdullah",  "haddad",    "ivanov",       "smirnov",   "petrov",    "kowalski", "nowak",    "novak",
    "mueller",   "schmidt",   "schneider",    "fischer",   "weber",     "wagner",   "dubois",   "bernard",
    "moreau",    "laurent",   "rossi",        "russo",     "ferrari",   "bianchi",  "jansen",   "devries",
    "andersson", "hansen",    "nielsen",      "okafor",    "mensah",    "diallo",   "yilmaz",   "kaya",
    "cohen",     "levi",      "papadopoulos", "horvat",
};

/* These lists begin with the most common. */
static const char *const hosts[] = {
    "gmail.com", "yahoo.com", "hotmail.com", "outlook.com", "icloud.com",  "aol.com",        "qq.com",
    "live.com",  "mail.ru",   "gmx.de",      "proton.me",   "comcast.net", "web.de",         "orange.fr",
    "163.com",   "yandex.ru", "yahoo.co.uk", "naver.com",   "libero.it",   "btinternet.com",
};
static const char *const cities[] = {
    "London", "Paris", "Berlin", "Madrid",  "Lagos",   "Cairo",  "Mumbai", "Delhi",
    "Tokyo",  "Seoul", "Sydney", "Toronto", "Chicago", "Austin", "Lima",   "Warsaw",
};
static const char *const separators[] = {".", "", "_"};
static const char *const plans[] = {"free", "pro", "team"};
static const char *const roles[] = {"member", "viewer", "editor"};

static const char *pick_skewed(const char *const *words, size_t count, struct random *random)
{
    return words[random_below(random, 1 + random_below(random, count))];
}

#define PICK(words, random) pick_skewed(words, COUNT_OF(words), random)

void people_add_email(uint64_t number, struct phrase *request)
{
    struct random random = random_seeded(number);
    const char *separator = PICK(separators, &random);
    const char *host = PICK(hosts, &random);
    const char *first = first_names[number % COUNT_OF(first_names)];
    number /= COUNT_OF(first_names);
    const char *last = last_names[number % COUNT_OF(last_names)];
    number /= COUNT_OF(last_names);
    /* With a precision of zero, 0 has no digits. */
    phrase_add_format(request, "%s%s%s%.0" PRIu64 "@%s", first, separator, last, number, host);
}

static void add_field(const char *name, const char *value, struct phrase *request)
{
    phrase_add(request, slice_of_text(name));
    phrase_add(request, slice_of_text(value));
}

void people_add_profile(uint64_t number, struct phrase *request)
{
    struct random random = random_seeded(number);
    const char *first = first_names[random_below(&random, COUNT_OF(first_names))];
    phrase_add(request, SLICE("name"));
    phrase_add_format(request, "%s %s", first, last_names[random_below(&random, COUNT_OF(last_names))]);
    add_field("city", PICK(cities, &random), request);
    add_field("plan", PICK(plans, &random), request);
    phrase_add(request, SLICE("age"));
    phrase_add_integer(request, YOUNGEST + (int64_t)random_below(&random, AGES));
    phrase_add(request, SLICE("created_at"));
    phrase_add_integer(request, FIRST_JOINED + (int64_t)random_below(&random, JOINING_SECONDS));
}

void people_add_session(uint64_t number, struct phrase *request)
{
    struct random random = random_seeded(~number);
    uint64_t user = FIRST_USER + random_below(&random, USERS);
    const char *role = PICK(roles, &random);
    phrase_add_format(request, "{\"user_id\":%" PRIu64 ",\"role\":\"%s\",\"csrf\":\"%015" PRIx64 "\"}", user,
                      role, random_next(&random) >> 4);
}
