/* Settings from files and flags, read without a server. */
#include "server/config/config_file.h"
#include "tests/support/program.h"

#include <stdio.h>
#include <sys/stat.h>

static struct settings settings;
static struct error error;

static enum status load_path(const char *path)
{
    settings_set_defaults(&settings);
    snprintf(settings.config_file, sizeof settings.config_file, "%s", path);
    struct config_loader loader = {.settings = &settings};
    enum status status = config_load(&loader, path, &error);
    buffer_free(&loader.ignored);
    return status;
}

static void load(const char *text)
{
    if (load_path(test_file("venn.conf", slice_of_text(text))) != STATUS_OK)
        FAIL("refused: %s", error.text);
}

static void assert_refused(const char *text, const char *message)
{
    assert_int_not_equal(load_path(test_file("venn.conf", slice_of_text(text))), STATUS_OK);
    assert_contains(error.text, message);
}

static void files_that_people_type_read_like_clean_ones(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "port 7000\nmaxmemory 1073741824\nrequirepass \"a #b\"\nhistory 5400\n",
        "\xef\xbb\xbfport 7000\r\n\r\nmaxmemory 1gb\r\nrequirepass 'a #b'\r\nhistory 90m",
        "  PORT\t7000  \rMaxMemory \"1GB\"\r  # it's a comment\rREQUIREPASS \"a\\x20#b\"\rhistory 90M\r",
        "port 1\nport 7000 # the later one's kept\nmaxmemory 1024mb\nrequirepass \"a #b\" # so\nhistory "
        "5400s\n",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        load(texts[i]);
        assert_int_equal(settings.port, 7000);
        assert_int_equal(settings.max_memory, GIB);
        assert_string_equal(settings.requirepass, "a #b");
        assert_int_equal(settings.engine.history_ms, 5400 * 1000);
    }
    load("requirepass #hash\nmaxmemory 2k\nbind 127.0.0.1   -::1\nslaveof primary 6380\nunixsocketperm 770");
    assert_string_equal(settings.requirepass, "#hash");
    assert_int_equal(settings.max_memory, 2000);
    assert_string_equal(settings.bind, "127.0.0.1 -::1");
    assert_int_equal(settings.replicaof.port, 6380);
    assert_int_equal(settings.unixsocket_mode, 0770);
}

static void redis_directives_never_weaken_durability(void **state)
{
    (void)state;
    load("appendonly no\nappendfsync no\nsave \"\"\nsave 900 1\ndaemonize yes\ntls-port 0\n"
         "locale-collate \"\"\nimport-mode no\ncluster-enabled no\nuser default on nopass ~* &* +@all\n");
    struct settings defaults;
    settings_set_defaults(&defaults);
    for (const struct setting *setting = setting_table; setting->names[0]; setting++)
        assert_true(setting_equal(setting, &settings, &defaults));
}

static void mistakes_are_refused_with_their_line(void **state)
{
    (void)state;
    assert_refused("\r\n# x\r\nprot 1\r\n", "line 3: prot: unknown setting");
    assert_refused("port 70000", "line 1: port: argument must be between 0 and 65535");
    assert_refused("port", "needs a value");
    assert_refused("maxmemory 1 gb", "too many values");
    assert_refused("maxmemory 1.5gb", "memory value");
    assert_refused("maxmemory 99999999999gb", "memory value");
    assert_refused("history -1", "duration");
    assert_refused("sync never", "always, everysec");
    assert_refused("dir \"\"", "must not be empty");
    assert_refused("dir \"a\\x00b\"", "NUL");
    assert_refused("replicaof host", "a host and a port");
    assert_refused("requirepass \"open", "unbalanced quotes");
    assert_int_not_equal(load_path(test_file("utf16.conf", SLICE("\xff\xfep\0o\0"))), STATUS_OK);
    assert_contains(error.text, "UTF-8");
}

static void protections_that_we_lack_stop_the_start(void **state)
{
    (void)state;
    static const char *const lines[] = {
        "tls-port 6380",
        "TLS-cert-file a.crt",
        "user alice on >hunter2 ~* +@all",
        "user default off",
        "aclfile users.acl",
        "user default on >hunter2 ~* &* +@all",
        "rename-command KEYS \"\"",
        "cluster-enabled yes",

        "locale-collate de_DE.UTF-8",
        "import-mode yes",
        "requirepass=hunter2",
        "requirepass: hunter2",
        "requirepass hunter2 hunter2",
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        assert_refused(test_format("port 1\n%s\n", lines[i]), "line 2");
        assert_null(strstr(error.text, "hunter2"));
    }
}

static void includes_are_followed_but_not_for_ever(void **state)
{
    (void)state;
    const char *inner = test_file("inner.conf", SLICE("port 2\nmaxclients 5\n"));
    load(test_format("port 1\ninclude %s\nmaxclients 6\ninclude %s/*.conf\n", inner, test_directory()));
    assert_int_equal(settings.port, 2);
    assert_int_equal(settings.max_clients, 6);
    assert_refused(test_format("include %s.missing", inner), "No such file");

    FILE *file = fopen(inner, "w");
    assert_non_null(file);
    fprintf(file, "include %s\n", inner);
    fclose(file);
    assert_refused(test_format("include %s", inner), "nested more than");
}

static void rewriting_keeps_the_rest_and_reads_back(void **state)
{
    (void)state;
    const char *inner = test_file("inner.conf", SLICE("maxclients 5\n"));
    load(test_format("# mine\nmaxmemory 1gb\ntimeout 1\nhz 10\ntimeout 2 # again\nmaxclients 4\ninclude %s\n",
                     inner));
    assert_int_equal(chmod(settings.config_file, 0640), 0);
    settings.idle_timeout_ms = 1500;
    settings.max_clients = 7;
    settings.output_limits[OUTPUT_PUBSUB].hard = 1;
    settings.replicaof = (struct endpoint){"::1", 6380};
    strcpy(settings.requirepass, "a\"b\ndir /elsewhere # \xff");
    struct settings wanted = settings;
    assert_int_equal(config_rewrite(&wanted, &error), STATUS_OK);

    const char *text = (const char *)test_read(wanted.config_file).data;
    assert_contains(text, "# mine\nmaxmemory 1gb\ntimeout 1500ms\nhz 10\nmaxclients 7\n");
    assert_int_equal(load_path(wanted.config_file), STATUS_OK);
    for (const struct setting *setting = setting_table; setting->names[0]; setting++)
        assert_true(setting_equal(setting, &settings, &wanted));
    struct stat status;
    assert_int_equal(stat(wanted.config_file, &status), 0);
    assert_int_equal(status.st_mode & ACCESSPERMS, 0640);

    assert_int_equal(config_rewrite(&wanted, &error), STATUS_OK);
    assert_string_equal(test_read(wanted.config_file).data, text);
}

static void flags_override_the_file(void **state)
{
    (void)state;
    char *path = (char *)test_file("venn.conf", SLICE("port 1\nmaxclients 5\n"));
    char *arguments[] = {"venn-server", path,    "--port=2", "--bind",      "127.0.0.1",
                         "-::1",        "--dir", "./data",   "--replicaof", "primary 3"};
    assert_int_equal(settings_from_command_line(&settings, COUNT_OF(arguments), arguments), STARTUP_SERVE);
    assert_int_equal(settings.port, 2);
    assert_int_equal(settings.max_clients, 5);
    assert_string_equal(settings.bind, "127.0.0.1 -::1");
    assert_string_equal(settings.replicaof.host, "primary");
    assert_int_equal(settings.dir[0], '/');
}

static enum startup take_arguments(const char *const *arguments)
{
    char *line[16] = {"venn-server"};
    int count = 1;
    while (*arguments)
        line[count++] = (char *)*arguments++;
    return settings_from_command_line(&settings, count, line);
}

static void arguments_are_read_as_scripts_and_charts_pass_them(void **state)
{
    (void)state;
    const char *const *lines[] = {
        LIST("--maxmemory 700mb", "--requirepass '--a b'", "--replicaof primary", "3"),
        LIST("--maxmemory 700mb --requirepass \"--a b\" --replicaof primary 3"),
        LIST("--maxmemory 700mb\r\n# it's a comment\nrequirepass '--a b'\n--replicaof primary 3\n"),
        LIST("--save", "--maxmemory ", "700mb", "--requirepass", "--a b", "--replicaof", "primary", "3",
             "--save"),
        LIST("--save", "", "--maxmemory=700mb", "--save 60 1", "--requirepass=--a b", "--slaveof",
             "primary 3"),
        LIST("--proc-title-template", "--title", "--daemonize --maxmemory 700mb", "--save ''", "--appendonly",
             "--requirepass", "--a b", "--replicaof=primary", "3"),
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        assert_int_equal(take_arguments(lines[i]), STARTUP_SERVE);
        assert_int_equal(settings.max_memory, 700 * MIB);
        assert_string_equal(settings.requirepass, "--a b");
        assert_int_equal(settings.replicaof.port, 3);
    }
    assert_int_equal(take_arguments(LIST("--requirepass", "--help", "--masterauth", "-")), STARTUP_SERVE);
    assert_string_equal(settings.requirepass, "--help");
    assert_string_equal(settings.masterauth, "-");
    assert_int_equal(take_arguments(LIST("--requirepass 'open")), STARTUP_EXIT_FAILURE);
    assert_int_equal(take_arguments(LIST("--requirepass", "--port", "1")), STARTUP_EXIT_FAILURE);
}

static void standard_input_comes_between_the_file_and_the_flags(void **state)
{
    (void)state;
    const char *path = test_file("venn.conf", SLICE("port 1\ntimeout 1\nmaxclients 1\n"));
    const char *input = test_file("input", SLICE("port 2\ntimeout 2\n"));
    assert_non_null(freopen(input, "r", stdin));
    assert_int_equal(take_arguments(LIST(path, "--port 3", "-")), STARTUP_SERVE);
    assert_int_equal(settings.port, 3);
    assert_int_equal(settings.idle_timeout_ms, 2000);
    assert_int_equal(settings.max_clients, 1);

    struct outcome outcome =
        program_run((struct child_options){LIST(test_built("venn-server"), "-", "--timeout 1"),
                                           .input = test_file("input", SLICE("\nprot 1\n"))});
    assert_contains(outcome.errors, "standard input, line 2: prot: unknown setting");
}

static void the_program_answers_for_its_command_line(void **state)
{
    (void)state;
    const char *server = test_built("venn-server");
    assert_string_equal(RUN_OK(server, "--version").output, "venn-server " VENN_VERSION "\n");
    const char *help = RUN_OK(server, "--help").output;
    for (const struct setting *setting = setting_table; setting->names[0]; setting++)
        assert_contains(help, test_format("  --%s ", setting->names[0]));
    struct outcome outcome = RUN(server, "--prot", "1");
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.errors, "prot: unknown setting");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_that_people_type_read_like_clean_ones),
        cmocka_unit_test(redis_directives_never_weaken_durability),
        cmocka_unit_test(mistakes_are_refused_with_their_line),
        cmocka_unit_test(protections_that_we_lack_stop_the_start),
        cmocka_unit_test(includes_are_followed_but_not_for_ever),
        cmocka_unit_test(rewriting_keeps_the_rest_and_reads_back),
        cmocka_unit_test(flags_override_the_file),
        cmocka_unit_test(arguments_are_read_as_scripts_and_charts_pass_them),
        cmocka_unit_test(standard_input_comes_between_the_file_and_the_flags),
        cmocka_unit_test(the_program_answers_for_its_command_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
