#include "tools/inspect/report/page.h"

#include "tools/inspect/output/text.h"

enum {
    NAME_LIMIT = 200
};

static const char style[] =
    ":root{color-scheme:light dark;--page:#f5f6f8;--card:#fff;--ink:#1b2230;--soft:#5c6678;--line:#e1e4ea;"
    "--accent:#3566c4;--alarm:#c5372c;--tile:80%;--band:68%;--chroma:62%}\n"
    "@media(prefers-color-scheme:dark){:root{--page:#11141a;--card:#1a1f28;--ink:#e7eaf0;--soft:#9aa4b5;"
    "--line:#2c3340;--accent:#7aa5f5;--alarm:#ff8073;--tile:29%;--band:21%;--chroma:40%}}\n"
    "*{box-sizing:border-box}\n"
    "body{margin:0;background:var(--page);color:var(--ink);font:15px/1.45 system-ui,sans-serif}\n"
    "main{max-width:1160px;margin:auto;padding:32px 20px}\n"
    "h1{font-size:26px;margin:0;overflow-wrap:anywhere}h2{font-size:17px;margin:0}\n"
    "p{color:var(--soft);margin:4px 0 14px;overflow-wrap:anywhere}p:last-child{margin-bottom:0}\n"
    "section,.figures div{background:var(--card);border:1px solid "
    "var(--line);border-radius:10px;padding:18px 20px}\n"
    "section{margin-top:16px}\n"
    ".figures{display:grid;grid-template-columns:repeat(auto-fit,minmax(160px,1fr));gap:16px;margin:20px 0 "
    "0}\n"
    "dt{color:var(--soft);font-size:13px}dd{margin:0;font-size:24px;font-weight:600}\n"

    "time{white-space:nowrap}.scroll{overflow-x:auto;margin-top:8px}table{width:100%;border-collapse:"
    "collapse;font-size:14px}\n"
    "th{color:var(--soft);font-weight:500;font-size:13px;text-align:left}\n"
    "th,td{padding:6px 10px;border-bottom:1px solid var(--line);white-space:nowrap}\n"
    "tr:last-child td{border:0}.number{text-align:right;font-variant-numeric:tabular-nums}\n"
    "td.key,td.prefix{font:13px "
    "ui-monospace,monospace;white-space:pre-wrap;overflow-wrap:anywhere;min-width:200px}\n"

    ".map{position:relative;aspect-ratio:2;min-height:320px;width:100%;font-size:12px}\n"
    ".group,.tile{position:absolute;overflow:hidden;container-type:size}\n"
    ".group{background:hsl(var(--hue) var(--chroma) var(--band));outline:2px solid "
    "var(--card);outline-offset:-1px}\n"
    ".tiles{position:absolute;inset:26px 3px 3px}\n"
    ".tile{background:hsl(var(--hue) var(--chroma) var(--tile));"
    "outline:1px solid hsl(var(--hue) var(--chroma) var(--band));outline-offset:-1px}\n"
    ".tile:hover{filter:brightness(1.1)}\n"
    ".label{padding:4px 7px;white-space:pre;overflow:hidden;text-overflow:ellipsis}\n"
    ".label bdi{font-family:ui-monospace,monospace}.group>.label bdi{font-weight:700}\n"
    ".tile span{display:block;overflow:hidden;text-overflow:ellipsis}.group>.label span{margin-left:8px}\n"
    "@container(max-width:52px){.label{display:none}.tiles{top:3px}}\n"
    "@container(max-height:24px){.label{display:none}.tiles{top:3px}}\n"
    "@container(max-height:42px){.tile span,.tiles{display:none}}\n"
    ".c0{--hue:217}.c1{--hue:160}.c2{--hue:34}.c3{--hue:275}.c4{--hue:350}.c5{--hue:190}.c6{--hue:85}.c7{--"
    "hue:315}"
    ".rest{--hue:220;--chroma:8%}\n"

    ".peak,.axis{color:var(--soft);font-size:12px}.peak{border-bottom:1px dashed var(--line)}\n"
    ".axis{display:flex;justify-content:space-between;gap:16px;margin-top:4px}\n"
    ".bars{display:flex;height:180px;border-bottom:1px solid var(--soft)}\n"
    ".bars div{flex:1;display:flex;align-items:end;min-width:0}.bars div:hover{background:var(--line)}\n"
    ".bars i{width:84%;margin:0 8%;min-height:2px;background:var(--accent)}\n"
    ".bars .flush{background:color-mix(in srgb,var(--alarm) 16%,transparent)}.flush "
    "i{background:var(--alarm)}\n"
    "p.flush{color:var(--alarm);margin:12px 0 0}\n";

void page_append_name(struct buffer *html, struct slice bytes)
{
    struct buffer escaped = {0};
    struct slice head = text_head(bytes, NAME_LIMIT);
    text_append_plain(&escaped, head, false);
    text_append_html(html, buffer_slice(&escaped));
    if (head.size < bytes.size)
        buffer_append(html, SLICE("&hellip;"));
    buffer_free(&escaped);
}

void page_begin(struct buffer *html, struct slice title)
{
    buffer_printf(html,
                  "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
                  "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
                  "'unsafe-inline'\">\n"
                  "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n"
                  "<style>\n%s</style>\n<title>Venn: ",
                  style);
    page_append_name(html, title);
    buffer_append(html, SLICE("</title>\n</head>\n<body>\n<main>\n<h1>"));
    page_append_name(html, title);
    buffer_append(html, SLICE("</h1>\n"));
}

void page_end(struct buffer *html)
{
    buffer_append(html, SLICE("</main>\n</body>\n</html>\n"));
}
