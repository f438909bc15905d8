# For recipe=pilot: its parts, one after another. The baseline has them all.
base: [preference=null, recovery=null, driver.selector=false, driver.veto=false]
with-preference:
  against: base
  overrides: [recovery=null, driver.selector=false, driver.veto=false]
with-recovery:
  against: with-preference
  overrides: [driver.selector=false, driver.veto=false]
with-selector:
  against: with-recovery
  overrides: [driver.selector=true, driver.veto=false]
with-veto:
  against: with-selector
  overrides: [driver.selector=true, driver.veto=true]
# Both further stages on the logs alone, which tells what mining adds from what more steps do.
unmined:
  against: with-recovery
  overrides:
    - preference.mined_share=0
    - recovery.mined_share=0
    - driver.selector=false
    - driver.veto=false
