from django import template

from annotator.scoring.spending import format_usd

register = template.Library()
register.filter("dollars", format_usd)
