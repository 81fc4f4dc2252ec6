// A typed role never becomes a built-in one by its letter case.
import { create, expectError, field, fill } from './admin-steps';
import { retype } from './publisher-steps';
import { expect, test } from './support';
import { button } from './support/store';

test("a role of one's own may not be a built-in role in any letter case", async ({ page, server }) => {
  await server.signIn(page);
  const own = field(page, 'Roles of your own');
  for (const [collection, noun, role] of [['users', 'user', 'Admin'], ['teams', 'team', 'admin'], ['service-accounts', 'service account', 'PUBLISHER']]) {
    await page.goto(`/admin/${collection}/new`);
    const name = `new-${collection}`;
    await fill(page, { Name: name, 'Roles of your own': [`auditor, ${role}`] });
    await expectError(own, new RegExp(`“${role}” would give the built-in role ${role.toLowerCase()}`));
    await button(page, `Create ${noun}`).click();
    await expect(own).toBeFocused();
    await own.fill('');
    await create(page, noun);
    const { roles } = await server.rest<{ roles: string[] }>('GET', `/${collection}/${await server.id(collection, name)}`);
    expect(roles.filter((each) => each !== 'subscriber')).toEqual(['auditor']);
  }

  await button(page, 'YAML').click();
  await retype(field(page, 'Manifest as YAML'), 'name: robot\nroles: [creator, Admin]');
  await button(page, 'Save').click();
  await expect(page.getByRole('alert')).toContainText('“Admin” would give the built-in role admin');
});

test('an issuer gives built-in roles only by their exact names', async ({ page, server, backend }) => {
  await server.signIn(page);
  await page.goto('/admin/issuers/new');
  await fill(page, { Name: 'staff', 'Issuer URL': backend.url });
  await page.getByLabel('Let its users sign in here').check();
  await fill(page, { 'Client ID': 'console', 'Roles for everyone': ['Creator'] });
  await expectError(field(page, 'Roles for everyone'), /Write “creator” if you mean that/);
  await fill(page, { 'Roles for everyone': ['subscriber'] });
  await button(page, 'Map a group to roles').click();
  await fill(page, { 'Group 1': 'office', 'Roles 1': 'auditor, Admin' });
  await expectError(field(page, 'Roles 1'), /“Admin” would give the built-in role admin/);
  for (const label of ['Create issuer', 'YAML']) {
    await button(page, label).click();
    await expect(field(page, 'Roles 1')).toBeFocused();
  }
  await fill(page, { 'Roles 1': 'admin' });
  await create(page, 'issuer');

  await button(page, 'YAML').click();
  await retype(field(page, 'Manifest as YAML'), `name: staff\nissuer: ${backend.url}\nroles:\n  office: [ADMIN]`);
  await button(page, 'Save').click();
  await expect(page.getByRole('alert')).toContainText('“ADMIN” would give the built-in role admin');
  await expect(page.locator('.cm-error-line')).toHaveText('office: [ADMIN]');
});
