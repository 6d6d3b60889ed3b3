sites:
  shop:
    domain: {{ 'shop.example.fr' if grains.id.endswith('.paris') else 'shop.example.com' }}
    release: v42
