about: the functions that change grains, and the grains states at their edges
files:
  conf/grains: "roles: [web]\nsite: {city: Oslo, racks: [1]}\nplain: text\nmixed: [a, {b: 1}]\n"
  states/edges.sls: |
    several:
      grains.list_present: [{name: roles}, {value: [web, x, y]}]
    made:
      grains.list_present: [{name: "new/list"}, {value: one}, {delimiter: "/"}]
    not-a-list:
      grains.list_absent: [{name: "site:city"}, {value: x}]
    converted:
      grains.append: [{name: "rack"}, {value: 5}, {convert: true}]
    no-such:
      grains.append: [{name: nope}, {value: 5}]
    needs-force:
      grains.present: [{name: site}, {value: flat}]
    nulled:
      grains.absent: [{name: "site:city"}]
    nothing: grains.exists
steps:
  - grains.append roles cache
  - grains.append roles cache
  - grains.append site:racks '[2, 3]'
  - grains.append plain more
  - grains.remove site:racks 1
  - grains.remove roles nope
  - grains.set site:floor 2
  - grains.set site:floor 2
  - grains.set roles flat
  - grains.set plain:sub 1
  - grains.set plain:sub 1 force=True
  - grains.set mixed:a 2
  - grains.set mixed:c 3
  - grains.delval site:floor
  - grains.delkey site:floor
  - grains.delkey plain force=True
  - "grains.setvals '{rack: 4, gone: null}' destructive=True"
  - grains.equals rack 4
  - grains.has_value plain
  - state.apply edges
  - grains.item roles site mixed rack new id sanitize=True
