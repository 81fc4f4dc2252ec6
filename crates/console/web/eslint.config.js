// Lint rules for the source, the tests and the configuration.
import js from '@eslint/js';
import hooks from 'eslint-plugin-react-hooks';
import { defineConfig } from 'eslint/config';
import typescript from 'typescript-eslint';

export default defineConfig(
  { ignores: ['dist', 'test-results', 'src/rest/schema.d.ts'] },
  js.configs.recommended,
  typescript.configs.strict,
  {
    rules: {
      eqeqeq: ['error', 'always', { null: 'ignore' }],
      '@typescript-eslint/explicit-module-boundary-types': 'error',
      '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }],
      'no-restricted-syntax': [
        'error',
        { selector: 'JSXAttribute[name.name="dangerouslySetInnerHTML"]', message: 'Render elements, never HTML.' },
        { selector: 'MemberExpression[property.name=/^(inner|outer)HTML$/]', message: 'Render elements, never HTML.' },
      ],
    },
  },
  { files: ['src/**'], extends: [hooks.configs.flat.recommended] },
);
