// `show -html` in a browser, and `show -markdown` as a CommonMark renderer reads it.

const assert = require("node:assert/strict");
const fs = require("node:fs");
const path = require("node:path");
const { after, before, describe, it } = require("node:test");
const renderer = require("markdown-it")({ html: true, linkify: true });
const { Project, launch, open, screenshot } = require("./support.cjs");

const COMMENT_LIMIT = 65_536;
const OFFLINE_PROVIDER = `provider "aws" {
  skip_credentials_validation = true
  skip_requesting_account_id  = true
}`;

let browser;
before(async () => (browser = await launch()));
after(() => browser.close());

const rows = (page) => page.locator("#changes details:visible");
const addresses = (page) => rows(page).locator("code").allTextContents();
const tagsOf = (page, selector) =>
  page.locator(selector).evaluateAll((all) => [...new Set(all.map((it) => it.localName))].sort());

describe("the queue worker", () => {
  let plan;
  before(() => {
    const project = new Project().write("offline_override.tf", OFFLINE_PROVIDER);
    fs.cpSync(path.join(__dirname, "../../../examples/queue-worker"), project.folder, { recursive: true });
    project.run("init");
    plan = project.review();
  });

  it("is searched and expanded from the keyboard", async (test) => {
    const { page } = await open(test, browser, plan.html);
    assert.equal(await page.textContent("h1"), "8 to add, 0 to change, 0 to destroy");
    await page.keyboard.press("/");
    await page.keyboard.type("VISIBILITY_timeout 180");
    assert.deepEqual(await addresses(page), ["aws_sqs_queue.jobs"]);
    await page.keyboard.press("Enter");
    await page.keyboard.press("Enter");
    await page.locator(".add", { hasText: /visibility_timeout_seconds += 180/ }).waitFor();
    await page.keyboard.press("Escape");
    assert.equal(await rows(page).count(), 8);
    await page.keyboard.press("k");
    assert.match(await page.textContent(":focus"), /aws_lambda_function.worker/);
  });

  it("draws inferred order with its reason", async (test) => {
    const { page } = await open(test, browser, plan.html);
    assert.equal(await page.locator(".box").count(), 8);
    const arrows = await page.locator(".arrow.inferred").all();
    assert.ok(arrows.length > 0);
    for (const arrow of arrows) {
      const number = await arrow.locator("text").textContent();
      const card = page.locator(".rule .heading").nth(number - 1);
      const [rule, reason] = await Promise.all(["h3", "p"].map((it) => card.locator(it).textContent()));
      assert.equal(`${number} ${await arrow.locator("title").textContent()}`, `${rule}: ${reason}`);
      assert.ok(plan.markdown.includes(rule.slice(number.length + 1)));
    }
    await page.getByRole("link", { name: "create aws_lambda_event_source_mapping.jobs" }).press("Enter");
    await page.locator(".add", { hasText: /batch_size += 10/ }).waitFor();
    await screenshot(page, "small");
  });

  it("is light or dark, and fits a phone", async (test) => {
    const viewport = { width: 390, height: 800 };
    const { page } = await open(test, browser, plan.html, { colorScheme: "dark", viewport });
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    assert.equal(await background(), "rgb(15, 18, 23)");
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), viewport.width);
    await screenshot(page, "phone");
    await page.click("#theme");
    assert.equal(await background(), "rgb(246, 247, 249)");
  });

  it("can be read with scripts off", async (test) => {
    const { page } = await open(test, browser, plan.html, { javaScriptEnabled: false });
    await rows(page).last().locator("summary").click();
    assert.match(await rows(page).last().locator("pre").innerText(), /visibility_timeout_seconds/);
  });

  it("runs no script but its own", async (test) => {
    const changed = plan.html.replace("<main>", "<main><script>document.title = 'ran'</script>");
    const { page, incidents } = await open(test, browser, changed);
    assert.notEqual(await page.title(), "ran");
    assert.match(incidents.pop(), /Content Security Policy/);
  });
});

describe("markup in values, keys, addresses and messages", () => {
  const texts = [
    "</script><script>alert(1)</script><!--",
    '"><img src=x onerror=alert(1)></pre></summary></details>&lt;',
    "one\n```\n~~~\n# two\n`````\n- three\n\n<h1>four</h1>",
    "`a` | **b** | @someone #12 [c](https://example.test) www.example.test :tada:",
    "\u0000\u001b[31mred\r\u0085\u2028\u202eright",
  ];
  const main = `
    variable "turn" {}
    variable "secret" { sensitive = true }
    locals { texts = toset(${JSON.stringify(texts)}) }
    resource "terraform_data" "keyed" {
      for_each = local.texts
      input    = { (each.key) = "\${each.key} \${var.turn}" }
    }
    resource "terraform_data" "follower" { input = terraform_data.keyed[${JSON.stringify(texts[3])}].output }
    resource "terraform_data" "secret" { triggers_replace = var.secret }
    output "secret" {
      value     = var.secret
      sensitive = true
    }
    check "failing" {
      assert {
        condition     = var.turn == "1"
        error_message = join(" ", local.texts)
      }
    }`;
  let plan;
  before(() => {
    const project = new Project().write("main.tf", main);
    project.run("apply", "-auto-approve", "-var=turn=1", "-var=secret=planted-one");
    plan = project.review("-var=turn=2", "-var=secret=planted-two");
  });

  it("hides sensitive values and spells out control characters", () => {
    for (const text of [plan.html, plan.markdown]) {
      assert.ok(text.includes("(sensitive value)") && text.includes("\\x1b[31mred"));
      assert.doesNotMatch(text, /planted|[^\P{Cc}\n\t]|[\u2028\u202e]/u);
    }
  });

  it("stays text on the page", async (test) => {
    const { page } = await open(test, browser, plan.html);
    const own = ["button", "code", "details", "div", "h2", "h3", "li", "p", "pre", "span", "summary", "ul"];
    const tags = await tagsOf(page, "#findings *, #changes *");
    assert.deepEqual(tags.filter((tag) => !own.includes(tag)), []);
    assert.equal(await page.locator("script").count(), 3);
    assert.equal(await page.locator(".box").count(), texts.length + 3);
    await page.keyboard.press("e");
    await page.locator(".change", { hasText: `${texts[0]} 2` }).waitFor();
    await screenshot(page, "markup");
    await page.fill("#search", "</script><script>");
    assert.deepEqual(await addresses(page), [`terraform_data.keyed["${texts[0]}"]`]);
  });

  it("stays text in the comment", async (test) => {
    const { page } = await open(test, browser, `<meta charset="utf-8">${renderer.render(plan.markdown)}`);
    const own = ["b", "code", "details", "em", "h2", "h3", "h4", "p", "pre", "strong", "summary"];
    assert.deepEqual((await tagsOf(page, "body *")).filter((tag) => !own.includes(tag)), []);
    assert.equal(await page.locator("body > details > pre").count(), texts.length + 3);
    assert.ok((await page.locator("summary code").allTextContents()).some((it) => it.includes(texts[0])));
    await page.locator("code").evaluateAll((all) => all.forEach((it) => it.remove()));
    assert.doesNotMatch(await page.textContent("body"), /[@#|`<*[]|example|tada/);
  });
});

describe("drift, a later round and a huge value", () => {
  const main = `
    variable "more" { default = false }
    resource "local_file" "note" {
      filename             = "note.txt"
      content              = "as declared"
      directory_permission = [for it in ["0751"] : var.more ? sensitive(it) : it][0]
    }
    resource "terraform_data" "huge" {
      count = var.more ? 1 : 0
      input = format("%100000s", "end")
    }
    resource "terraform_data" "later" { for_each = toset(terraform_data.huge[*].id) }`;
  let plan;
  before(() => {
    const project = new Project().write("main.tf", main);
    project.run("init");
    project.run("apply", "-auto-approve");
    plan = project.write("note.txt", "edited by hand").review("-var=more=true");
  });

  it("each have their place on the page", async (test) => {
    const { page } = await open(test, browser, plan.html);
    assert.match(await page.getByRole("alert").textContent(), /later round/);
    assert.match(await page.textContent("#findings summary"), /waits terraform_data.later/);
    assert.match(await page.textContent("#drift summary"), /gone local_file.note/);
    assert.match(await page.textContent("#drift pre"), /directory_permission += \(sensitive value\)/);
    assert.match(await page.textContent("#changes"), /Changed outside of trueup 1\s+create local_file/);
  });

  it("cost the comment only the diff that does not fit", () => {
    assert.match(plan.markdown, /\*\*create\*\* `terraform_data.huge\[0\]`/);
    assert.match(plan.markdown, /^\+ +content += "as declared"$/m);
    assert.match(plan.markdown, /Left out to fit a comment:\*\* the details of 1 item\./);
  });
});

describe("2,000 resources", () => {
  const service = `
    variable "image" {}
    variable "zone" {}
    resource "terraform_data" "role" {}
    resource "terraform_data" "volume" { triggers_replace = var.zone }
    resource "terraform_data" "task" { input = { image = var.image, role = terraform_data.role.id } }
    resource "terraform_data" "route" { input = terraform_data.task.output }
    resource "terraform_data" "alarm" { input = terraform_data.route.output }`;
  const main = `
    variable "turn" { type = number }
    module "service" {
      source   = "./service"
      for_each = toset([for n in range(400) : format("service-%03d", n + var.turn * 2)])
      image    = "app:1.\${var.turn}"
      zone     = each.key == "service-123" ? var.turn : 0
    }`;
  let plan;
  before(() => {
    const project = new Project().write("main.tf", main).write("service/main.tf", service);
    project.run("init");
    project.run("apply", "-auto-approve", "-var=turn=0");
    plan = project.review("-var=turn=1");
  });

  it("are grouped under the edit that they follow from, with destroys first", async (test) => {
    const { page } = await open(test, browser, plan.html, { colorScheme: "dark" });
    const headings = await page.locator("#changes .heading").allTextContents();
    assert.deepEqual(headings.map((it) => it.split(", at")[0]), [
      "Edited in the configuration 1",
      "Removed from the configuration 10",
      "Added to the configuration 10",
      "Edited in the configuration 1194 module.service.terraform_data.task: input.image was edited",
    ]);
    assert.equal(await rows(page).count(), 33);
    await rows(page).first().click();
    await page.locator("pre b", { hasText: "forces replacement" }).waitFor();
    await screenshot(page, "large");
    await page.getByRole("button", { name: "Show 200 of 1182 more" }).click();
    assert.equal(await rows(page).count(), 233);
  });

  it("are narrowed by action and by search, and the graph follows", async (test) => {
    const { page } = await open(test, browser, plan.html);
    await page.getByRole("button", { name: "10 destroy" }).click();
    assert.equal(await rows(page).count(), 10);
    await page.getByRole("button", { name: "10 destroy" }).click();
    await page.fill("#search", "service-399 alarm");
    assert.deepEqual(await addresses(page), ['module.service["service-399"].terraform_data.alarm']);
    assert.equal(await page.locator(".box.match").count(), 1);
  });

  it("fit a comment that names every destroy, and counts what it leaves out", () => {
    assert.ok(plan.markdown.length < COMMENT_LIMIT, `${plan.markdown.length}`);
    const count = (pattern) => plan.markdown.match(pattern).length;
    assert.equal(count(/(\*\*|<b>)(destroy|replace)(\*\*|<\/b>)/g), 11);
    const left = plan.markdown.match(/Left out to fit a comment:\*\* (\d+) under Changes/);
    assert.equal(count(/^\*\*[a-z]+\*\* `|<summary>/gm) + Number(left[1]), 1215);
  });
});
