"""Configurations of any size. Each function gives the files for that many resources."""

from collections.abc import Callable

Files = dict[str, str]
Shape = Callable[[int], Files]


def _null(name: str, repeat: str = "", reads: str = '"fixed"') -> str:
    return (
        f'resource "null_resource" "{name}" {{\n  {repeat}\n  triggers = {{ on = {reads} }}\n}}\n'
    )


def pairs(size: int, reads: str = "null_resource.source[count.index].id") -> Files:
    count = f"count = {size // 2}"
    return {"main.tf": _null("source", count) + _null("reader", count, reads)}


def splat(size: int) -> Files:
    return pairs(size, 'element(concat(null_resource.source[*].id, [""]), count.index)')


def modules(size: int) -> Files:
    call = (
        f'module "part" {{\n  source = "./part"\n  count = {size // 2}\n  name = count.index\n}}\n'
    )
    part = _null("source", reads="var.name") + _null("reader", reads="null_resource.source.id")
    return {
        "main.tf": call + 'output "ids" { value = module.part[*].id }\n',
        "part/main.tf": part
        + 'variable "name" {}\noutput "id" { value = null_resource.reader.id }\n',
    }


def chain(size: int) -> Files:
    links = (_null(f"link{n}", reads=f"null_resource.link{n - 1}.id") for n in range(1, size))
    return {"main.tf": _null("link0") + "".join(links)}


def wide(size: int) -> Files:
    keys = ", ".join(f'"key{n}"' for n in range(size // 2))
    source = _null("source", f"for_each = toset([{keys}])", "each.key")
    return {"main.tf": source + _null("reader", "for_each = null_resource.source", "each.value.id")}


def log_groups(size: int) -> Files:
    body = f'  count = {size}\n  name  = "group-${{count.index}}"\n'
    return {"main.tf": f'resource "aws_cloudwatch_log_group" "each" {{\n{body}}}\n'}
