from django import template

from annotator.domains.gold import has_gold

register = template.Library()
register.filter(has_gold)
