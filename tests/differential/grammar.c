#include "tests/differential/forms.h"

#include "base/require.h"

enum {
    USUAL_WEIGHT = 10,
    FEW = 4,
    BULK_ODDS = 12,
};

struct expansion {
    struct values *values;
    struct phrase *request;
    uint64_t counted; /* by the latest #{ */
};

static int weight_of(const struct form *form, int oracle_version)
{
    return form->since > oracle_version ? 0 : form->weight ? form->weight : USUAL_WEIGHT;
}

const struct form *form_pick(const struct form_group *group, int oracle_version, struct random *random)
{
    int total = 0;
    for (size_t i = 0; i < group->count; i++)
        total += weight_of(&group->forms[i], oracle_version);
    const struct form *form = group->forms;
    for (int rest = (int)random_below(random, (uint64_t)total);
         (rest -= weight_of(form, oracle_version)) >= 0;)
        form++;
    return form;
}

static struct slice take_token(const char **at)
{
    struct slice token = slice_of(*at, strcspn(*at, " "));
    *at += token.size;
    *at += strspn(*at, " ");
    return token;
}

static bool opens(struct slice token)
{
    return strchr("[({", token.data[token.size - 1]);
}

static bool ends_sequence(const char *at)
{
    return *at == '\0' || strchr("])}|", *at);
}

/* Returns the `|` or the closing bracket that ends the sequence. */
static const char *skip_sequence(const char *at)
{
    for (int depth = 0; depth > 0 || !ends_sequence(at);) {
        REQUIRE(*at);
        struct slice token = take_token(&at);
        depth += opens(token) ? 1 : strchr("])}", token.data[0]) ? -1 : 0;
    }
    return at;
}

static uint64_t repetitions(struct expansion *expansion, struct slice opener)
{
    struct random *random = &expansion->values->random;
    uint64_t few = 1 + random_below(random, FEW);
    switch (opener.data[0]) {
    case '(':
        return 1;
    case '[':
        return random_below(random, 2);
    case '*':
        return random_below(random, BULK_ODDS) ? few : 1 + random_below(random, expansion->values->bulk);
    case '#':
        phrase_add_integer(expansion->request, (int64_t)few);
        return expansion->counted = few;
    case '=':
        return expansion->counted;
    default:
        return few;
    }
}

static void expand_sequence(struct expansion *expansion, const char *at);

/* Returns what follows the closing bracket. */
static const char *expand_group(struct expansion *expansion, struct slice opener, const char *at)
{
    const char *chosen = at;
    for (uint64_t seen = 2; *(at = skip_sequence(at)) == '|'; seen++) {
        take_token(&at);
        if (random_below(&expansion->values->random, seen) == 0)
            chosen = at;
    }
    uint64_t count = repetitions(expansion, opener);
    /* One bad value among thousands would refuse nearly every bulk request. */
    bool was_careful = expansion->values->is_careful;
    expansion->values->is_careful |= count > FEW;
    while (count-- > 0)
        expand_sequence(expansion, chosen);
    expansion->values->is_careful = was_careful;
    take_token(&at);
    return at;
}

static void expand_sequence(struct expansion *expansion, const char *at)
{
    while (!ends_sequence(at)) {
        struct slice token = take_token(&at);
        if (opens(token))
            at = expand_group(expansion, token, at);
        else if (token.data[0] >= 'a')
            values_add(expansion->values, token, expansion->request);
        else
            phrase_add(expansion->request, token);
    }
}

void form_expand(const struct form *form, struct values *values, struct phrase *request)
{
    expand_sequence(&(struct expansion){values, request, 0}, form->grammar);
}
