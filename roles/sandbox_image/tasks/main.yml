---
- name: Docker holds the sandbox image of this recipe
  become: true
  wt.fleet.sandbox_image:
    packages: "{{ wt_sandbox_image_packages }}"
    base: "{{ wt_sandbox_image_base }}"
    archive: "{{ wt_sandbox_image_archive }}"
